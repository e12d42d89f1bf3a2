pd_add_test(serve/batcher pd_serve)
