#pragma once

float ggml_scale(float value, float factor);
