unit_tests += {'store': {'sources': files('test_store.c')}}
unit_tests += {'denials': {'sources': files('test_denials.c')}}
unit_tests += {'lifetime': {'sources': files('test_lifetime.c')}}
