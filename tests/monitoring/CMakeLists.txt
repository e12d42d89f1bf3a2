pd_add_test(monitoring/exposition pd_http)
