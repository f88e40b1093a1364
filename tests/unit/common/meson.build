unit_tests += {
  'endpoint': {'sources': files('test_endpoint.c')},
  'glob': {'sources': files('test_glob.c')},
  'poll_with_devices': {
    'sources': files('test_poll_with_devices.c', '../../../common/poll_darwin.c'),
  },
  'spawn': {'sources': files('test_spawn.c')},
  'text': {'sources': files('test_text.c')},
  'walk': {'sources': files('test_walk.c')},
}
