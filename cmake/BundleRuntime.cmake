# Joins OBJECTS and the parts of libstdc++ that they use into one object, OUTPUT.
#
# A wheel is built by a newer GCC than its users have, and that GCC calls functions which their
# libstdc++ lacks, such as __cxa_call_terminate. The public interface is C, so the static library
# can bring a runtime of its own. Every name but those of that interface gets a prefix, so that a
# C++ program's runtime and ours never meet.
list(FILTER OBJECTS EXCLUDE REGEX "\\.gch$") # CMake counts the precompiled header among them
execute_process(COMMAND ${COMPILER} -r -nostdlib -o ${OUTPUT} ${OBJECTS} -l:libstdc++.a
                COMMAND_ERROR_IS_FATAL ANY)
# Local symbols count too, since some name the groups that the linker merges across objects.
execute_process(COMMAND ${NM} --defined-only --portability ${OUTPUT} OUTPUT_VARIABLE table
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE " [^\n]*\n" ";" names "${table}")
list(FILTER names EXCLUDE REGEX "^(elmcore_|\\.|$)")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE ".+" "\\0 elmcore_private.\\0")
list(JOIN names "\n" renames)
file(WRITE ${OUTPUT}.renames "${renames}\n")
execute_process(COMMAND ${OBJCOPY} --strip-debug --redefine-syms=${OUTPUT}.renames ${OUTPUT}
                COMMAND_ERROR_IS_FATAL ANY)
