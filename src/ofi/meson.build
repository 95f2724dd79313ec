# Only the headers: the library is loaded at run time, and only by jobs that span nodes.
libfabric = dependency('libfabric', version: '>=1.9').partial_dependency(
  compile_args: true,
  includes: true,
)
core_dependencies += [libfabric, cc.find_library('dl', required: false)]
core_sources += files(
  'abandon.c',
  'endpoint.c',
  'interface.c',
  'library.c',
  'parcel.c',
  'probe.c',
  'provider.c',
  'socket.c',
  'stash.c',
  'tcp.c',
  'transfer.c',
)
