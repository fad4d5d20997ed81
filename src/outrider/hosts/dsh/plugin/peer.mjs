// JSON-RPC 2.0 over lines. Calls nest in both directions and can be cancelled.
import { StringDecoder } from 'node:string_decoder'

const CANCEL = '$/cancelRequest'
// A sliced string can hold half a surrogate pair, which Python's decoder rejects.
const ESCAPES = /\\\\|\\ud[89a-f][0-9a-f]{2}/g
const wellFormed = json => json.replace(ESCAPES, found => (found.length === 2 ? found : '\\ufffd'))

export class Peer {
  #output
  #handlers
  #waiting = new Map()
  #working = new Map()
  #lastId = 0
  /** The error that ended the connection, once it has ended. */
  failure

  constructor(input, output, handlers) {
    this.#output = output
    this.#handlers = handlers
    const decoder = new StringDecoder()
    let rest = ''
    input.on('data', data => {
      const lines = decoder.write(data).split('\n')
      lines[0] = rest + lines[0]
      rest = lines.pop()
      try {
        for (const line of lines) this.#receive(JSON.parse(line))
      } catch {
        input.destroy() // the owner hears 'close' and fails the connection
      }
    })
    for (const stream of [input, output]) stream.on('error', () => input.destroy())
  }

  call(method, params, signal) {
    if (this.failure) return Promise.reject(this.failure)
    if (signal?.aborted) return Promise.reject(signal.reason)
    const id = ++this.#lastId
    const answer = Promise.withResolvers()
    const cancel = () => this.notify(CANCEL, { id })
    this.#waiting.set(id, answer)
    signal?.addEventListener('abort', cancel)
    this.#send({ id, method, params })
    return answer.promise.finally(() => {
      this.#waiting.delete(id)
      signal?.removeEventListener('abort', cancel)
    })
  }

  /** Those of one turn of the event loop go in one write, which wakes the other side once. */
  notify(method, params) {
    if (!this.#output.writableCorked) {
      this.#output.cork()
      setImmediate(() => this.#output.uncork())
    }
    this.#send({ method, params })
  }

  fail(error) {
    this.failure ??= error
    for (const answer of this.#waiting.values()) answer.reject(this.failure)
    for (const work of this.#working.values()) work.abort()
  }

  #send(message) {
    if (this.failure) return
    this.#output.write(wellFormed(JSON.stringify({ jsonrpc: '2.0', ...message })) + '\n')
    if (message.id !== undefined) this.#output.uncork()
  }

  #receive({ id, method, params, result, error }) {
    if (method === CANCEL) this.#working.get(params.id)?.abort()
    else if (method) this.#answer(id, method, params)
    else if (error) this.#waiting.get(id)?.reject(new Error(error.message))
    else this.#waiting.get(id)?.resolve(result)
  }

  async #answer(id, method, params) {
    const work = new AbortController()
    if (id !== undefined) this.#working.set(id, work)
    let reply
    try {
      reply = { result: (await this.#handlers[method](params, work.signal)) ?? null }
    } catch (error) {
      reply = { error: { code: -32603, message: String(error?.message ?? error) } }
    }
    if (this.#working.delete(id)) this.#send({ id, ...reply })
  }
}
