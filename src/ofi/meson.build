# Only the headers: the library is loaded at run time, and only by jobs that span nodes.
libfabric = dependency('libfabric', version: '>=1.9').partial_dependency(
  compile_args: true,
  includes: true,
)
core_dependencies += [libfabric, cc.find_library('dl', required: false)]
core_sources += files(
  'core/cancel.c',
  'core/peer.c',
  'core/pool.c',
  'core/progress.c',
  'core/rail.c',
  'core/receive.c',
  'core/resolution.c',
  'core/send.c',
  'core/table.c',
  'core/transfer.c',
  'endpoint.c',
  'select/cards.c',
  'select/interface.c',
  'select/ip.c',
  'select/library.c',
  'select/monitor.c',
  'select/probe.c',
  'select/process.c',
  'select/provider.c',
  'tcp/connection.c',
  'tcp/socket.c',
  'tcp/wildcard.c',
  'transfers.c',
)
