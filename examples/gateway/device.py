"""Two Modbus RTU devices, units 1 and 2, on the terminal that is named. Other units are silent.

Holding register N of unit U starts at U * 1000 + N, for N below 1000. Input register N is N, and the
odd discrete inputs are on.
"""

import asyncio
import sys

from pymodbus.datastore import ModbusDeviceContext, ModbusSequentialDataBlock, ModbusServerContext
from pymodbus.server import ModbusSerialServer


def device(unit):
    # pymodbus numbers a block's registers from 1.
    registers = ModbusSequentialDataBlock(1, [unit * 1000 + n for n in range(1000)])
    inputs = ModbusSequentialDataBlock(1, list(range(1000)))
    bits = ModbusSequentialDataBlock(1, [n % 2 == 1 for n in range(1000)])
    return ModbusDeviceContext(hr=registers, ir=inputs, di=bits)


async def serve(path):
    context = ModbusServerContext({1: device(1), 2: device(2)}, single=False)
    server = ModbusSerialServer(context, port=path, ignore_missing_devices=True, broadcast_enable=True)
    await server.serve_forever(background=True)
    print("listening on", path, flush=True)
    await server.serving


asyncio.run(serve(sys.argv[1]))
