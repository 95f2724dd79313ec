ofi_test_dependencies = [support_dep, strata_internal_dep]

foreach name : ['interface', 'cards']
  program = executable('test_' + name, 'test_@0@.c'.format(name), dependencies: ofi_test_dependencies)
  test('ofi-' + name, program, suite: 'unit')
endforeach
ofi_endpoint = executable(
  'test_endpoint',
  ['test_endpoint.c', 'net.c'],
  dependencies: ofi_test_dependencies,
  link_args: '-Wl,--wrap=calloc,--wrap=strdup,--wrap=getifaddrs,--wrap=socket,--wrap=sendto,--wrap=getrandom',
)
test('ofi-endpoint', ofi_endpoint, suite: 'jobs', timeout: 120)

ofi_tests = {'endpoint': ofi_endpoint}
foreach name : ['transfers', 'cancel']
  program = executable(
    'test_' + name,
    ['test_@0@.c'.format(name), 'net.c', 'full_socket.c'],
    dependencies: ofi_test_dependencies,
  )
  ofi_tests += {name: program}
  test('ofi-' + name, program, suite: 'jobs', timeout: 120)
  foreach variant, run : {
    'registered': ['ci', [':register']],
    'sockets': ['ci', ['sockets']],
    'tcp': ['extended', ['tcp']],
  }
    test('ofi-@0@-@1@'.format(name, variant), program, args: run[1], suite: run[0], timeout: 300)
  endforeach
endforeach
foreach provider, suite : {'': 'jobs', '-sockets': 'extended'}
  test('ofi-lazy' + provider, ofi_tests['transfers'], args: provider.strip('-'), env: {'NET_LAZY': '1'}, suite: suite, timeout: 300)
endforeach
test('ofi-threads', ofi_tests['transfers'], args: ['', 'threads*'], suite: ['ci', 'threads'])

with_libfabric = find_program('with-libfabric')
foreach peer, suite : {'ompi5': 'ci', 'impi': 'extended'}
  foreach name, program : ofi_tests
    test(
      'ofi-@0@-libfabric-of-@1@'.format(name, peer),
      with_libfabric,
      args: [peer, program],
      suite: suite,
      timeout: 120,
    )
  endforeach
endforeach

if 'mpich' in preload_libraries
  test('psm3', find_program('psm3'), args: meson.project_build_root(), suite: 'extended', timeout: 300)
endif

if pmix.found()
  test(
    'wrong-interface',
    on_hosts,
    args: ['2', files('wrong-interface'), boot_job],
    suite: 'ci',
    timeout: 240,
  )
  test('newest-libraries', find_program('newest-libraries'), suite: 'extended', timeout: 1800)
endif
