unit_tests += {'spawner': {'sources': files('test_spawner.c')}}
unit_tests += {'capture': {'sources': files('test_capture.c')}}
