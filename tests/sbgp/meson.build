foreach name, helper : {
  'tree': 'picture.c',
  'placement': 'picture.c',
  'locality': 'picture.c',
  'machine': 'picture.c',
  'crowding': 'picture.c',
  'fuzz': 'fuzz.c',
}
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', helper, 'tree_check.c', dependencies: [expect_dep, hwloc], export_dynamic: true),
    workdir: meson.current_source_dir(),
    suite: 'unit',
    timeout: 120,
  )
endforeach

if cc.get_id() == 'clang'
  executable(
    'libfuzzer',
    'fuzz.c',
    'tree_check.c',
    dependencies: expect_dep,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endif

test(
  'overrides',
  executable('test_overrides', 'test_overrides.c', dependencies: [support_dep, strata_dep]),
  suite: 'jobs',
  timeout: 120,
)
test(
  'overrides across hosts',
  find_program('across-hosts'),
  args: [launch.full_path(), strata_bench],
  suite: 'ci',
  timeout: 180,
)
test(
  'real control groups',
  find_program('control-groups'),
  args: [launch.full_path(), strata_info],
  suite: 'extended',
  timeout: 180,
)
