bool is_supported_gfx_version() { return has(kSupportedGfxVersions); }

static constexpr absl::string_view kSupportedGfxVersions[]{
    "gfx90a",  // MI200
    "gfx942", "gfx1030", "gfx1100"};
