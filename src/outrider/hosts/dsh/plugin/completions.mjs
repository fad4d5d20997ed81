// Servers that call themselves OpenAI-compatible bend the streaming format in small ways. This
// rewrites each reading that is unambiguous into the one form that dsh's client takes.
import { randomBytes } from 'node:crypto'

const ENDINGS = [
  [/^(stop|end|eos|eos_token|end_turn|stop_sequence|complete|tool_?(calls?|use)|function_call)$/i, 'stop'],
  [/^(length|max_tokens|model_length|max_output_tokens)$/i, 'length'],
]
const SIGNATURES_KEPT = 1000
const signatures = new Map() // call id -> Gemini's signature, for which dsh has no place

const event = chunk => `data: ${JSON.stringify(chunk)}\n\n`

function parsed(text) {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

const whole = text => text.trimEnd().endsWith('}') && parsed(text) !== undefined
const textOf = part => (Array.isArray(part) ? part.map(textOf).join('') : part?.text ?? (typeof part === 'string' ? part : ''))

export class Completions {
  calls = []
  /** `usedIds` gives the ids of the conversation's earlier calls. */
  constructor(usedIds) {
    this.usedIds = usedIds
  }

  /** The events to pass on for one `data:` line, or for a whole reply that was not streamed. */
  read(data) {
    if (data === '[DONE]') this.over = true
    const chunk = parsed(data)
    if (!chunk) return data.startsWith('{') ? `data: ${data}\n\n` : '' // a lost piece must fail
    const choice = chunk.choices?.[0]
    if (choice) {
      if (choice.message && !choice.delta) this.over = true
      const delta = (choice.delta ??= (this.begun ? undefined : choice.message) ?? {})
      this.begun = true
      if (delta.content && typeof delta.content !== 'string') {
        const parts = [delta.content].flat()
        const thought = textOf(parts.map(part => part?.thinking))
        if (thought) delta.reasoning_content = thought
        delta.content = textOf(parts)
      }
      const calls = delta.tool_calls ?? (delta.function_call ? { function: delta.function_call } : [])
      delta.tool_calls = [calls].flat().filter(Boolean).flatMap(call => this.piece(call))
      const reason = choice.finish_reason
      if (reason) this.ending = ENDINGS.find(([form]) => form.test(reason))?.[1] ?? reason
      choice.finish_reason = null
    }
    if (chunk.usage && !choice) this.over = true
    return event(chunk)
  }

  /** A piece continues the call that its id names, else the last at its index, else the last. */
  piece({ id, index, function: { name, arguments: given } = {}, extra_content: extra }) {
    let text = typeof given === 'string' ? given : given ? JSON.stringify(given) : ''
    const numbered = typeof index === 'number'
    const here = this.calls.filter(each => !numbered || each.index === index)
    let call = here.findLast(each => id && each.given === id)
    call ??= id && name ? here.findLast(each => !each.given && !each.text) : here.at(-1)
    call ??= name ? undefined : this.calls.findLast(each => id && each.given === id)
    if (call && name && call.name && (name !== call.name || (text && whole(call.text)))) {
      if (id && id === call.given && name === call.name && text === call.text) return [] // sent twice
      call = undefined
    }
    if (!call && !name && !text && !id) return []
    if (!call) this.calls.push((call = { given: id, index, id: this.unique(id), text: '' }))
    if (call.text.length > 1 && text.startsWith(call.text) && whole(text)) text = text.slice(call.text.length)
    call.name ||= name
    call.text += text
    if (extra?.google) remember(call.id, extra)
    const at = this.calls.indexOf(call)
    return { index: at, id: call.id, type: 'function', function: { name: call.name, arguments: text } }
  }

  /** Nine letters and digits, as the strictest chat template wants. */
  unique(id) {
    const taken = this.calls.some(call => call.id === id) || this.usedIds().includes(id)
    return id && typeof id === 'string' && !taken ? id : randomBytes(5).toString('hex').slice(1)
  }

  /** A stream that stops with no sign of its end has broken off, and is left to fail. */
  end() {
    const ending = this.ending ?? (this.over ? 'stop' : undefined)
    const reason = ending === 'stop' && this.calls.length ? 'tool_calls' : ending
    return `${reason ? event({ choices: [{ index: 0, delta: {}, finish_reason: reason }] }) : ''}data: [DONE]\n\n`
  }
}

function remember(id, extra) {
  signatures.set(id, extra)
  if (signatures.size > SIGNATURES_KEPT) signatures.delete(signatures.keys().next().value)
}

/** For Gemini behind this protocol. A gateway that has its own field for them keeps them there. */
export function withSignatures(text, standIn) {
  if (!/^\{"model":"(models\/)?gemini/.test(text)) return text
  const body = JSON.parse(text)
  for (const { tool_calls: [first] = [], reasoning_details: details } of body.messages) {
    if (first && !details) first.extra_content = signatures.get(first.id) ?? { google: { thought_signature: standIn } }
  }
  return JSON.stringify(body)
}
