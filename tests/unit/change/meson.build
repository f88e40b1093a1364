unit_tests += {'glob': {'sources': files('test_glob.c')}}
unit_tests += {'transfer': {'sources': files('test_transfer.c')}}
