import msgspec

from outrider.core.tool import Call, Tool, ToolResult, description


class Args(msgspec.Struct, rename="camel"):
    file_path: str


async def read_image(call: Call, args: Args) -> ToolResult:
    return await call.in_host({"file_path": str(call.path(args.file_path))})


READ_IMAGE = Tool("read_image", description(__file__), Args, read_image, hint=None, in_host=True)
