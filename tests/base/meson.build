expect_dep = declare_dependency(
  link_with: static_library('expect', 'expect.c', dependencies: [support_dep]),
  dependencies: [support_dep, strata_internal_dep],
)

foreach name : ['settings', 'rules']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: expect_dep),
    workdir: meson.current_source_dir(),
    suite: 'unit',
  )
endforeach

settings_page = executable('settings_page', 'settings_page.c', dependencies: strata_internal_dep)
settings_page_path = meson.project_source_root() / 'docs/settings.md'
test('settings page', settings_page, args: settings_page_path, suite: 'unit')
run_target('update-settings-page', command: [settings_page, '--write', settings_page_path])
