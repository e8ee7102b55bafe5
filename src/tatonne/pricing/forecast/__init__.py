"""Forecasting sales: the filter and the model of traffic that both pricers share."""
