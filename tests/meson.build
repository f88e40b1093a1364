subdir('unit')
subdir('fuzz')
subdir('bench')
subdir('faults')
