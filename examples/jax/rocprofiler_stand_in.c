/* A stand-in for librocprofiler-sdk, which JAX links and Debian lacks. It profiles nothing: each
   function says that it was called, and fails. */
#include <stdio.h>

#define FAILS(name) \
    int rocprofiler_##name(void) { return fputs("rocprofiler's stand-in: " #name "\n", stderr), 1; }

FAILS(assign_callback_thread)
FAILS(configure_buffer_tracing_service)
FAILS(configure_callback_tracing_service)
FAILS(configure_external_correlation_id_request_service)
FAILS(context_is_valid)
FAILS(create_buffer)
FAILS(create_callback_thread)
FAILS(create_context)
FAILS(flush_buffer)
FAILS(force_configure)
FAILS(get_status_string)
FAILS(get_timestamp)
FAILS(iterate_callback_tracing_kind_operations)
FAILS(iterate_callback_tracing_kinds)
FAILS(query_available_agents)
FAILS(query_callback_tracing_kind_name)
FAILS(query_callback_tracing_kind_operation_name)
FAILS(start_context)
FAILS(stop_context)
