// Every model request of an Outrider agent, compaction included, is announced before it is sent
// and reported when it ends.
const sizes = new WeakMap() // messages are frozen, so each is measured once
const sent = new WeakMap()
const DELTAS = { 'text-delta': 'text', 'reasoning-delta': 'thinking', 'tool-call-delta': 'call' }

function sizeOf(message) {
  if (!sizes.has(message)) sizes.set(message, Buffer.byteLength(JSON.stringify(message.content)))
  return sizes.get(message)
}

/** The DeepSeek adapter fails a whole reply over one call's arguments. The tool can say more. */
function spoiledByCall(finish, calls) {
  const isObject = ({ arguments: text }) => {
    try {
      return JSON.parse(text).constructor === Object
    } catch {
      return false
    }
  }
  return finish.failure?.code === 'MALFORMED_RESPONSE' && !calls.every(isObject)
}

export async function* meter(bridge, agent, options, next) {
  const { provider, model, purpose, maxTokens, messages, tools = [], signal } = options
  const before = sent.get(agent) ?? []
  if (!purpose) sent.set(agent, messages)
  const id = await bridge.call('request', {
    agent: bridge.describe(agent),
    provider,
    model,
    purpose,
    maxTokens,
    size: messages.reduce((sum, message) => sum + sizeOf(message), JSON.stringify(tools).length),
    rewritten: before.some((message, index) => message.id !== messages[index]?.id),
  }, signal)
  let usage, finish
  try {
    const calls = []
    for await (let chunk of next()) {
      if (chunk.type === 'block-end' && chunk.block.type === 'tool-call') calls.push(chunk.block)
      if (chunk.type === 'finish' && spoiledByCall(chunk.reason, calls)) {
        chunk = { type: 'finish', reason: { kind: 'tool-calls' } }
      }
      if (chunk.type === 'usage') usage = chunk.usage
      else if (chunk.type === 'finish') finish = chunk.reason
      else if (chunk.type in DELTAS) {
        bridge.notify('delta', { id, kind: DELTAS[chunk.type], text: chunk.text ?? chunk.argumentsDelta })
      }
      yield chunk
    }
  } finally {
    await bridge.call('response', { id, usage, finish: finish?.kind, failure: finish?.failure })
  }
}
