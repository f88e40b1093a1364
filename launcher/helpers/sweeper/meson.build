programs += {'sbx-sweeper': {'sources': files('main.c')}}
