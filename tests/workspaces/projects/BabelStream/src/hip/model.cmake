register_flag_required(CMAKE_CXX_COMPILER "The whole path of hipcc")
register_flag_optional(MEM "DEFAULT, MANAGED or PAGEFAULT" DEFAULT)
list(APPEND IMPL_DEFINITIONS ${MEM})
