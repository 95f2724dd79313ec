# The shared part is compiled once for each host, against that host's mpi.h. It finds the MPI
# library at run time, so nothing here needs to link to one.
embed_include = include_directories('.')
embed_shared_sources = files()
embed_dependencies = [strata_hosted_dep, dependency('dl')]

subdir('coll')
subdir('scoll')
