test('header', find_program('header'), suite: 'unit')
test('layers', find_program('layers'), suite: 'unit')
test('cycles', find_program('cycles'), args: meson.project_build_root(), suite: ['unit', 'unsanitized'])

# An instrumented library cannot be linked by its pkg-config flags alone.
if get_option('b_sanitize') == 'none' and not get_option('b_coverage') and pmix.found()
  test(
    'installed',
    find_program('installed'),
    args: [meson.project_build_root(), get_option('prefix')],
    suite: 'ci',
    timeout: 300,
  )
  test('subproject', find_program('subproject'), suite: 'extended', timeout: 600)
  test('abi', find_program('../../packaging/abi/check'), suite: 'ci', timeout: 600)
  test('packages', find_program('packages'), suite: 'extended', timeout: 3600)
  test('lto', find_program('lto'), suite: 'extended', timeout: 3600)
  foreach release : ['bookworm', 'trixie']
    test(
      'bare-' + release,
      find_program('bare'),
      args: release,
      suite: 'extended',
      timeout: 7200,
      is_parallel: false,
    )
  endforeach
endif
