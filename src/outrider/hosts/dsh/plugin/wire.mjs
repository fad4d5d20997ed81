// dsh keeps a provider's HTTP reply to itself: the status, Retry-After and the error's type are
// lost, and so are signs of life that carry no text. So `fetch` is watched during a model request.
import { AsyncLocalStorage } from 'node:async_hooks'
import { Completions, withSignatures } from './completions.mjs'

const current = new AsyncLocalStorage()
const MODEL_CALL = /\/(messages|chat\/completions|responses)$|:streamGenerateContent$/
const KEPT = 8192 // characters of an error's body
// Google's documented stand-in for the signature of a call that another model made.
const UNSIGNED = 'skip_thought_signature_validator'
const LEAST_THINKING = 1024 // tokens
let watching = false

/** One request's exchange. `idle` is in milliseconds; without it the adapter's own limit holds. */
export class Wire {
  seen = {} // as `Refusal` in core/messages.py has it
  constructor({ idle, native, usedIds, maxTokens }) {
    Object.assign(this, { idle, native, usedIds, maxTokens })
    if (watching) return
    watching = true
    const plain = globalThis.fetch
    globalThis.fetch = (url, init) => current.getStore()?.fetch(plain, url, init) ?? plain(url, init)
  }

  /** The stream's chunks, with whatever it fetches going through this. */
  watch(stream) {
    const inner = stream[Symbol.asyncIterator]()
    const next = () => current.run(this, () => inner.next())
    return { [Symbol.asyncIterator]: () => ({ next, return: () => inner.return() }) }
  }

  async fetch(plain, target, init = {}) {
    const url = URL.parse(target)
    if (!url || !MODEL_CALL.test(url.pathname)) return plain(target, init)
    url.pathname = url.pathname.replace(/\/v1\/v1\/messages$/, '/v1/messages')
    const silence = new AbortController()
    this.timer = this.idle && setTimeout(() => {
      this.seen.silent = true
      silence.abort(new Error(`Nothing came for ${this.idle / 1000} s`))
    }, this.idle)
    const signal = AbortSignal.any([silence.signal, init.signal].filter(Boolean))
    const reply = await plain(url, { ...init, signal, body: mended(url, init.body, this) }).catch(error => {
      this.seen.cause = error.cause?.code ?? error.cause?.message
      throw error
    })
    const { status, headers } = reply
    Object.assign(this.seen, { status, retryAfter: headers.get('retry-after') ?? undefined })
    if (!reply.ok) this.seen.body = (await reply.clone().text().catch(() => '')).slice(0, KEPT)
    if (!reply.ok || !reply.body || this.native) return reply
    const tidy = url.pathname.endsWith('/completions') ? new Completions(this.usedIds) : undefined
    return new Response(reply.body.pipeThrough(this.reader(tidy)), { status, headers })
  }

  /** Notes signs of life and errors inside the stream, and hands its lines to `tidy`. */
  reader(tidy) {
    const [decoder, encoder] = [new TextDecoder(), new TextEncoder()]
    let rest = ''
    let loose = '' // all that came, for as long as none of it is an event
    const read = (lines, out) => {
      for (const line of lines) {
        const data = /^\s*data:\s*(.*)/s.exec(line)?.[1].trim()
        if (data === undefined) {
          if (loose !== undefined && !line.startsWith(':')) loose += line
          continue
        }
        loose = undefined
        if (/"error"\s*:\s*["{]|"type"\s*:\s*"error"/.test(data)) this.seen.body = data.slice(0, KEPT)
        if (tidy) out.enqueue(encoder.encode(tidy.read(data)))
      }
    }
    return new TransformStream({
      transform: (bytes, out) => {
        this.timer?.refresh()
        const lines = (rest + decoder.decode(bytes, { stream: true })).split(/\r\n|[\r\n]/)
        rest = lines.pop()
        read(lines, out)
        if (!tidy) out.enqueue(bytes)
      },
      flush: out => {
        read([rest], out)
        if (loose?.trim()) Object.assign(this.seen, { body: loose.slice(0, KEPT), unstreamed: true })
        if (tidy) out.enqueue(encoder.encode((loose ? tidy.read(loose) : '') + tidy.end()))
      },
    })
  }

  close() {
    clearTimeout(this.timer)
  }
}

/** What dsh's adapters get wrong in a request. */
function mended({ pathname }, text, { native, maxTokens }) {
  if (typeof text !== 'string') return text
  // OpenAI's calls keep two ids joined by a bar, which this protocol does not allow in one.
  if (native) return text.replace(/("(?:id|tool_use_id)":"[\w-]+)\|fc_[\w-]+"/g, '$1"')
  if (pathname.endsWith('/messages')) return withinLimit(text, maxTokens)
  if (pathname.endsWith('/completions')) return withSignatures(text, UNSIGNED)
  return pathname.endsWith(':streamGenerateContent') ? signed(text) : text
}

/** A budget for thinking is added on top of the limit, and may be left with too little room. */
function withinLimit(text, maxTokens) {
  if (!maxTokens || !text.includes('"budget_tokens":')) return text
  const body = JSON.parse(text)
  if (!body.thinking?.budget_tokens) return text
  body.max_tokens = Math.min(body.max_tokens, maxTokens)
  const budget = Math.min(body.thinking.budget_tokens, Math.floor(body.max_tokens / 2))
  body.thinking = budget < LEAST_THINKING ? { type: 'disabled' } : { ...body.thinking, budget_tokens: budget }
  return JSON.stringify(body)
}

/** Gemini refuses a call that comes back without a signature. */
function signed(text) {
  const body = JSON.parse(text)
  for (const { parts = [] } of body.contents) {
    const first = parts.find(part => part.functionCall)
    if (first) first.thoughtSignature ??= UNSIGNED
  }
  return JSON.stringify(body)
}
