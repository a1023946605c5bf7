"""The least that FastAPI can do for the same requests: bare.py PORT"""

import sys

import uvicorn
from fastapi import FastAPI, Request

app = FastAPI()


@app.post("/api/v1/sales")
async def sales(request: Request):
    return {"rows": len(await request.json())}


@app.get("/{anything:path}")
def anything():
    return [{"date": "2021-12-27"}]


uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
