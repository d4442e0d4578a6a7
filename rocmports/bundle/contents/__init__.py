"""What a program needs and holds: libraries, GPU code, kernel data and licences."""
