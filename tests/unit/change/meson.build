unit_tests += {'glob': {'sources': files('test_glob.c')}}
