foreach name : ['components', 'datatype', 'values', 'user']
  test(
    'op-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [support_dep, strata_internal_dep]),
    suite: name == 'user' ? ['unit', 'threads'] : 'unit',
    timeout: 120,
  )
endforeach

test('op-other-architecture', find_program('cross/run'), suite: 'ci', timeout: 300)
test('op-older-x86', find_program('cross/run'), args: 'x86_64', suite: 'extended', timeout: 300)
