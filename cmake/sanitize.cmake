# Any finding ends the program. The standard library checks its indices too, which ASan cannot within a capacity.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link -fno-sanitize=vptr,function -gline-tables-only)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})
