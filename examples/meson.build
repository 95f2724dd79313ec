hello = executable('hello', 'hello.c', dependencies: strata_dep)

libm = cc.find_library('m', required: false)
self_checking_examples = {
  'cg': executable('cg', 'cg.c', dependencies: [strata_dep, libm]),
  'sample-sort': executable('sample_sort', 'sample_sort.c', dependencies: strata_dep),
}
example_host = executable('host', 'host.c', dependencies: strata_dep)
survive = executable('survive', 'survive.c', dependencies: strata_dep)
