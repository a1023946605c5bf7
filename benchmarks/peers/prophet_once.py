"""Import Prophet and fit one series, with no forecast: prophet_once.py FILE"""

import sys

import pandas as pd
from prophet import Prophet

Prophet().fit(pd.read_csv(sys.argv[1]).rename(columns={"date": "ds", "sales": "y"}))
