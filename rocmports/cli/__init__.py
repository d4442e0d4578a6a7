"""The shared tasks and console output. Task modules import lazily, to keep listing fast."""
