if system == 'linux'
  programs += {'sbx-probe': {'sources': files('main_linux.c')}}
endif
