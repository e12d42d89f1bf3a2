pd_add_test(common/arena)
pd_add_test(common/convert)
pd_add_test(common/histogram)
