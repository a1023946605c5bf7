from storecast.cli.main import run

run()
