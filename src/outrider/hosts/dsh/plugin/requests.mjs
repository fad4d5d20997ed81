// Every model request of an Outrider agent, compaction included, is announced before it is sent
// and reported when it ends.
import { Wire } from './wire.mjs'

const sizes = new WeakMap() // messages are frozen, so each is measured once
const sent = new WeakMap()
const UNFIT = ['CONTEXT_WINDOW_EXCEEDED', 'INVALID_REQUEST']
const SHORTEST = 2000 // characters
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
  // dsh asks for a summary with no effort, which switches reasoning off and so misses the cache.
  const last = purpose && !Object.isFrozen(options) && agent.session.requestHeader()?.config
  if (last?.reasoningEffort && last.provider === provider && last.model === model && tools.length) {
    options.reasoningEffort ??= last.reasoningEffort
  }
  // The log is on disk before a request is sent. It is written while the sidecar decides.
  const unsaved = bridge.save(agent).then(() => undefined, error => error)
  const id = await bridge.call('request', {
    agent: bridge.describe(agent),
    provider,
    model,
    purpose,
    maxTokens,
    size: messages.reduce((sum, message) => sum + sizeOf(message), JSON.stringify(tools).length),
    rewritten: before.some((message, index) => message.id !== messages[index]?.id),
  }, signal)
  if (await unsaved) {
    await bridge.call('response', { id, failure: { code: 'NOT_SENT' } })
    throw await unsaved
  }
  const usedIds = () => messages.flatMap(m => m.content.flatMap(b => (b.type === 'tool-call' ? b.id : [])))
  const wire = new Wire({ idle: bridge.idle[provider], native: provider === 'deepseek-official', usedIds, maxTokens })
  let usage, finish, shorter
  try {
    const calls = []
    for await (let chunk of wire.watch(next())) {
      if (chunk.type === 'block-end' && chunk.block.type === 'tool-call') calls.push(chunk.block)
      if (chunk.type === 'finish' && spoiledByCall(chunk.reason, calls)) {
        chunk = { type: 'finish', reason: { kind: 'tool-calls' } }
      } else if (chunk.type === 'finish' && chunk.reason.kind === 'error') {
        const guess = chunk.reason.failure
        const failure = await bridge.call('refused', { id, failure: guess, ...wire.seen })
        chunk = { type: 'finish', reason: { kind: 'error', failure: { ...guess, ...failure } } }
        if (purpose && wire.seen.status >= 400 && UNFIT.includes(failure.code)) shorter = shortened(options)
      }
      if (chunk.type === 'usage') usage = chunk.usage
      else if (chunk.type === 'finish') finish = chunk.reason
      else if (chunk.type in DELTAS) {
        bridge.notify('delta', { id, kind: DELTAS[chunk.type], text: chunk.text ?? chunk.argumentsDelta })
      }
      if (!shorter) yield chunk
    }
  } finally {
    wire.close()
    await bridge.call('response', { id, usage, finish: finish?.kind, failure: finish?.failure })
  }
  if (shorter) yield* agent.ctx.get('llm').stream(shorter)
}

/** A request for a summary that was itself refused, as plain text without the middle half. */
function shortened({ tools: _tools, reasoningEffort: _effort, toolHistory: _history, ...options }) {
  const said = options.messages.slice(0, -1).filter(message => message.role !== 'system')
  const text = said.flatMap(m => m.content.map(b => b.text ?? b.arguments ?? '')).join('\n')
  if (text.length < SHORTEST) return undefined
  const kept = `${text.slice(0, text.length / 8)}\n[…]\n${text.slice((-text.length * 3) / 8)}`
  const maxTokens = Math.floor(Math.min(options.maxTokens, Math.max(512, kept.length / 8)))
  const conversation = { role: 'user', content: [{ type: 'text', text: kept.toWellFormed() }] }
  return { ...options, maxTokens, messages: [conversation, options.messages.at(-1)] }
}
