add_library(pd_api STATIC describe.c episode.c form.c inputs.c outputs.c predict.c publish.c reply.c request.c session.c)
target_link_libraries(pd_api PUBLIC pd_net pd_serve)
