project(
  'strata',
  'c',
  version: '1.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  # A fused multiply-add rounds differently, and reductions promise the same bits on every CPU.
  '-ffp-contract=off',
  cc.get_supported_arguments(
    # Otherwise gcc clears a call's descriptor with `rep stos`, which costs a small call 10 ns.
    '-mstringop-strategy=libcall',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wpointer-arith',
  ),
  language: 'c',
)

public_include = include_directories('include')
internal_include = include_directories('include', 'src')

# An installed tree finds its own libraries wherever it is put.
libdir_from_bindir = get_option('libdir')
if get_option('bindir').startswith('/')
  libdir_from_bindir = get_option('prefix') / libdir_from_bindir
elif not libdir_from_bindir.startswith('/')
  foreach part : get_option('bindir').split('/')
    libdir_from_bindir = '..' / libdir_from_bindir
  endforeach
endif
tool_rpath = get_option('prefix') == '/usr' ? '' : '$ORIGIN' / libdir_from_bindir
installed_tools = [] # each gets a manual page

subdir('src')
if get_option('torch')
  subdir('src/embed/torch')
  subdir_done()
endif
subdir('tools')
subdir('packaging')
if not meson.is_subproject()
  subdir('examples')
  subdir('bench')
  if get_option('tests')
    subdir('tests')
  endif
endif
