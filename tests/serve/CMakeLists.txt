pd_add_test(serve/backlog pd_serve)
pd_add_test(serve/batcher pd_serve)
