subdir('reliable')
subdir('dpdk')
subdir('uring')
