"""Why a forecast is what it is: components, their impacts, outliers and sentences."""
