"""Amazon's pretrained Chronos-2, which learns nothing from the sales that it forecasts."""
