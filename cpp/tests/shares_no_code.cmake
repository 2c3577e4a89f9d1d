# Fails if the kernels of one instruction set define a function without that set in its name, which
# the linker might use for all code, or one that runs at start-up.
execute_process(COMMAND ${NM} --defined-only ${OBJECT} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]*|_GLOBAL__sub_I[^\n]*" shared "${symbols}")
list(FILTER shared EXCLUDE REGEX "^ .*(${ISA}|__clang_call_terminate)")
if(shared)
  message(FATAL_ERROR "${shared}")
endif()
