"""Running a verb one partition at a time, on this machine or on Dask."""
