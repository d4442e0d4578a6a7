version: 1
rocm: [7.10, 7.0-site]
gfx: gfx942
gpu-policy: off
env: [A=b]
releases:
  7.0-site: {channel: image, base: "registry.example.org/rocm:7.0", version: 7.0.2, packages: [gdb]}
