"""The ways in which a project can change what it builds without Ninja's seeing it."""

UNTOLD = {
    "a library named by -l": (
        "target_link_directories(main PRIVATE ${KIT})\ntarget_link_libraries(main level)",
        "echo 'int level = {n};' >l.c; cc -c l.c; rm -f liblevel.a; ar rc liblevel.a l.o;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a file in a DEPFILE": (
        "add_custom_command(OUTPUT level.h COMMAND sh ${KIT}/make.sh ${KIT} DEPFILE l.d)\n"
        "target_sources(main PRIVATE level.h)",
        "[ -e make.sh ] || echo 'cp $1/l.in level.h; echo level.h: $1/l.in >l.d' >make.sh;"
        "echo '#define LEVEL {n}' >l.in; touch -t 200101010000 l.in",
    ),
    "a file that a command only mentions": (
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/l.in level.h)\n"
        "target_sources(main PRIVATE level.h)",
        "echo '#define LEVEL {n}' >l.in",
    ),
    "a copy under the same name": (
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/api/level.h level.h)\n"
        "target_sources(main PRIVATE level.h)",
        "mkdir -p api; echo '#define LEVEL {n}' >api/level.h",
    ),
    "a name with a space, and an output in the source": (
        "set(made ${CMAKE_SOURCE_DIR}/level.h)\n"
        'add_custom_command(OUTPUT ${made} COMMAND cp "${KIT}/my l.in" ${made} VERBATIM)\n'
        "target_sources(main PRIVATE ${made})\ninclude_directories(.)",
        "echo '#define LEVEL {n}' >'my l.in'",
    ),
    "a file that is joined to its flag": (
        "target_link_options(main PRIVATE -no-pie -L${KIT} -Wl,-Tl.ld)",
        "echo 'level = {n}; SECTIONS {{ }} INSERT AFTER .data;' >l.ld;"
        "[ -e level.h ] || printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a library that the build makes": (
        "add_library(made ${KIT}/l.c)\nset_target_properties(made PROPERTIES OUTPUT_NAME level)\n"
        "add_dependencies(main made)\ntarget_link_libraries(main -L. -llevel)",
        "echo 'int level = {n};' >l.c;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a library in the source that the build makes": (
        "add_custom_target(made COMMAND cc -c ${KIT}/l.c -o l.o COMMAND ar rc liblevel.a l.o\n"
        "  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\n"
        "add_dependencies(main made)\ntarget_link_libraries(main -L${CMAKE_SOURCE_DIR} -llevel)",
        "echo 'int level = {n};' >l.c;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a generator that the build makes": (
        "add_executable(gen ${KIT}/gen.c)\n"
        "add_custom_command(OUTPUT level.h COMMAND gen > level.h)\n"
        "target_sources(main PRIVATE level.h)",
        """echo 'int puts(const char *); int main() {{ puts("#define LEVEL {n}"); }}' >gen.c""",
    ),
    "a folder that a command copies": (
        "add_custom_command(OUTPUT stamp COMMAND cmake -E copy_directory ${KIT}/api .\n"
        "  COMMAND touch stamp)\ntarget_sources(main PRIVATE stamp)",
        "mkdir -p api; echo '#define LEVEL {n}' >api/level.h",
    ),
    "a deleted file that a command had copied": (
        "add_custom_target(copy COMMAND cmake -E copy_directory ${KIT}/api .)\n"
        "add_dependencies(main copy)",
        "mkdir -p api; rm -f api/level.h; [ {n} = 2 ] || echo '#define LEVEL 1' >api/level.h;"
        "[ -e level.h ] || echo '#define LEVEL 2' >level.h",
    ),
    "a file that a shell reads": (
        'add_custom_command(OUTPUT level.h COMMAND sh -c "cat ${KIT}/V* >level.h" VERBATIM)\n'
        "target_sources(main PRIVATE level.h)",
        "echo '#define LEVEL {n}' >VERSION",
    ),
    "a linker script that another target generates": (
        "add_custom_target(script COMMAND cp ${KIT}/l.in l.ld)\nadd_dependencies(main script)\n"
        "target_link_options(main PRIVATE -no-pie -Wl,-T,l.ld)",
        "echo 'level = {n}; SECTIONS {{ }} INSERT AFTER .data;' >l.in;"
        "[ -e level.h ] || printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a file that a linker script includes": (
        "target_link_options(main PRIVATE -no-pie -L${KIT} -Wl,-T,${KIT}/l.ld)",
        "echo 'level = {n};' >inner.ld; [ -e l.ld ] && exit;"
        "echo 'INCLUDE inner.ld SECTIONS {{ }} INSERT AFTER .data;' >l.ld;"
        "printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a file of flags": (
        "set_source_files_properties(main.c PROPERTIES COMPILE_OPTIONS @${KIT}/flags.txt)",
        "echo -DLEVEL={n} >flags.txt; [ -e level.h ] || : >level.h",
    ),
    "a file that the assembler reads": (
        'add_compile_definitions(DATA="${KIT}/data")',
        "printf '\\00{n}' >data; [ -e level.h ] && exit;"
        """echo '__asm__("level: .incbin \\\\"" DATA "\\\\""); extern char level;' >level.h;"""
        "echo '#define LEVEL level' >>level.h",
    ),
    "a new header that is only asked about": (
        "",
        "[ {n} = 2 ] && touch two.h && exit;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "a new header that an alias asks about": (
        "",
        "[ {n} = 2 ] && touch two.h && exit;"
        "printf '#define HAS __has_include\\n#if HAS(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "a deleted header that a macro asks about": (
        "add_compile_definitions(ONE=<one.h>)",
        "[ {n} = 2 ] && rm one.h && exit; touch one.h;"
        "printf '#if __has_include(ONE)\\n#define LEVEL 1\\n"
        "#else\\n#define LEVEL 2\\n#endif' >level.h",
    ),
    "a newly generated header that hides another": (
        "if(EXISTS ${KIT}/l.in)\n"
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/l.in level.h)\n"
        "target_sources(main PRIVATE level.h)\nendif()",
        "name=level.h; [ {n} = 1 ] || name=l.in; echo '#define LEVEL {n}' >$name",
    ),
    "an external project": (
        "include(ExternalProject)\n"
        "ExternalProject_Add(other SOURCE_DIR ${KIT} INSTALL_COMMAND true\n"
        "  CONFIGURE_COMMAND true BUILD_COMMAND sh ${KIT}/make.sh ${CMAKE_BINARY_DIR})\n"
        "add_dependencies(main other)",
        "echo 'echo \\\\#define LEVEL {n} >$1/level.h' >make.sh",
    ),
    "a checked-in header that a command rewrites only when it differs": (
        "add_custom_target(gen COMMAND cmake -E copy_if_different ${KIT}/l.in ${KIT}/level.h)\n"
        "add_dependencies(main gen)",
        "echo '#define LEVEL {n}' >l.in; [ -e level.h ] || cp l.in level.h",
    ),
    "a checked-in header that a script starts to rewrite": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh ${KIT})\nadd_dependencies(main gen)",
        "[ {n} = 1 ] && echo '#define LEVEL 1' >level.h && : >make.sh && exit;"
        "echo 'echo \\\\#define LEVEL 2 >$1/level.h' >make.sh",
    ),
    "an undeclared header that a script starts to write, and that hides another": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 1 ] && echo '#define LEVEL 1' >level.h && : >make.sh && exit;"
        "echo 'echo \\\\#define LEVEL 2 >level.h' >make.sh",
    ),
    "an undeclared header that a script starts to write, and that is asked about": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 2 ] && echo touch two.h >make.sh && exit; : >make.sh;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "an undeclared header that a script stops writing, and that a macro asks about": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 2 ] && : >make.sh && exit; echo touch one.h >make.sh;"
        "printf '#define NAMED(x) <x.h>\\n#if __has_include(NAMED(one))\\n#define LEVEL 1\\n"
        "#else\\n#define LEVEL 2\\n#endif' >level.h",
    ),
    "an undeclared header outside the build folder and the source": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh ${KIT}/..)\nadd_dependencies(main gen)\n"
        "include_directories(${KIT}/..)",
        "echo 'echo \\\\#define LEVEL {n} >$1/level.h' >make.sh",
    ),
    "a generator that a rewritten header has changed": (
        "add_custom_target(rewrite COMMAND sh ${KIT}/make.sh ${KIT})\n"
        "add_executable(gen ${KIT}/gen.c)\nadd_dependencies(gen rewrite)\n"
        "add_custom_command(OUTPUT level.h COMMAND gen > level.h)\n"
        "target_sources(main PRIVATE level.h)",
        """[ {n} = 2 ] && echo 'sed -i s/1/2/ $1/text.h' >make.sh && exit; : >make.sh;"""
        """echo '"#define LEVEL 1"' >text.h;"""
        "echo 'int puts(const char *); int main() {{ puts(' >gen.c;"
        """echo '#include "text.h"' >>gen.c; echo '); }}' >>gen.c""",
    ),
    "a new header that a system header asks about": (
        "include_directories(SYSTEM ${KIT}/../system)",
        "[ {n} = 2 ] && touch two.h && exit; mkdir ../system;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >../system/level.h",
    ),
    "another file of the same size and time that CMake copies": (
        "file(STRINGS ${KIT}/choice name)\nfile(COPY ${KIT}/${name}/level.h DESTINATION .)",
        "echo v{n} >choice; [ -e v1 ] && exit; for n in 1 2; do mkdir v$n;"
        'echo "#define LEVEL $n" >v$n/level.h; touch -t 200101010000 v$n/level.h; done',
    ),
    "a launcher of the compiler": (
        "add_library(made ${KIT}/l.c)\ntarget_link_libraries(main made)\n"
        'set_target_properties(made PROPERTIES C_COMPILER_LAUNCHER "sh;${KIT}/launch.sh")',
        """echo '"$@" -DN={n}' >launch.sh; [ -e l.c ] && exit; echo 'int level = N;' >l.c;"""
        "printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a link among system headers": (
        "",
        "echo '#define LEVEL {n}' >v{n}.h; ln -sf v{n}.h level.h",
    ),
    "a link that gives way to a file": (
        "",
        "rm -f level.h; echo '#define LEVEL {n}' >v{n}.h; ln -s v{n}.h level.h;"
        "[ {n} = 1 ] || mv v{n}.h level.h",
    ),
    "a folder of system headers that moves": (
        "include_directories(SYSTEM ${KIT}/current)",
        "mkdir ../v{n}; echo '#define LEVEL {n}' >../v{n}/level.h; ln -sfn ../v{n} current",
    ),
    "an older file behind CMake's link": (
        "file(CREATE_LINK ${KIT}/a.h ${CMAKE_BINARY_DIR}/level.h SYMBOLIC)",
        "echo '#define LEVEL {n}' >a.h; touch -t 200101010000 a.h",
    ),
    "a link of CMake's that moves": (
        "file(STRINGS ${KIT}/choice name)\n"
        "file(CREATE_LINK ${KIT}/${name} ${CMAKE_BINARY_DIR}/level.h SYMBOLIC)",
        '[ -e v1.h ] || for n in 1 2; do echo "#define LEVEL $n" >v$n.h; done;echo v{n}.h >choice',
    ),
    "an older file that CMake copies and renames": (
        "file(COPY ${KIT}/a.h DESTINATION .)\n"
        "file(RENAME ${CMAKE_BINARY_DIR}/a.h ${CMAKE_BINARY_DIR}/level.h)",
        "echo '#define LEVEL {n}' >a.h; touch -t 20010101000{n} a.h",
    ),
}
"""Lines for CMake, and a script that makes LEVEL stand for n in a way that Ninja cannot see."""
