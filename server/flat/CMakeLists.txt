add_library(pd_flat STATIC model.c)
target_link_libraries(pd_flat PUBLIC pd_common pd_onnx_messages)
