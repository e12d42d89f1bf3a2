pd_add_test(proto/address pd_proto)
pd_add_test(proto/frame pd_proto)
pd_add_test(proto/ring pd_proto)
