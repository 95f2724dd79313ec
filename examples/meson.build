hello = executable('hello', 'hello.c', dependencies: strata_dep)
