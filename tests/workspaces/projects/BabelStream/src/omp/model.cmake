register_flag_optional(OFFLOAD "OFF, or a vendor and its GPU" OFF)
