// dsh runs out of stack on arguments nested thousands deep, and again whenever it sends the log that
// holds them. So what lies deeper than this is cut off. The sidecar refuses far less.
const DEEPEST = 200

function cut(json) {
  let kept = '', from = 0, depth = 0, quoted = false
  for (let at = 0; at < json.length; at++) {
    const sign = json[at]
    if (quoted && sign === '\\') at++
    else if (sign === '"') quoted = !quoted
    else if (quoted) continue
    else if ((sign === '[' || sign === '{') && ++depth === DEEPEST) kept += json.slice(from, at) + 'null'
    else if ((sign === ']' || sign === '}') && depth-- === DEEPEST) from = at + 1
  }
  return depth < DEEPEST ? kept + json.slice(from) : kept
}

export async function* shallow(chunks) {
  for await (const chunk of chunks) {
    const call = chunk.type === 'block-end' && chunk.block.type === 'tool-call' && chunk.block
    yield call ? { ...chunk, block: { ...call, arguments: cut(call.arguments) } } : chunk
  }
}
