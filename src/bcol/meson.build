core_sources += files(
  'basesmuma/fan.c',
  'basesmuma/gather.c',
  'basesmuma/scan.c',
  'builder.c',
  'pattern.c',
  'ptpcoll/alltoall.c',
  'ptpcoll/circle.c',
  'ptpcoll/exchange.c',
  'ptpcoll/group.c',
  'ptpcoll/trees.c',
)
