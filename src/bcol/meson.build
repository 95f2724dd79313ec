core_sources += files(
  'basesmuma/fan.c',
  'basesmuma/gather.c',
  'basesmuma/ring.c',
  'basesmuma/scan.c',
  'basesmuma/segment.c',
  'builder.c',
  'pattern.c',
  'ptpcoll/alltoall.c',
  'ptpcoll/circle.c',
  'ptpcoll/exchange.c',
  'ptpcoll/group.c',
  'ptpcoll/trees.c',
)
