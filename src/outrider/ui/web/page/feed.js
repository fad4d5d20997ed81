// One stream of views for each chat and mode, however many components show it.
import { MODES } from 'outrider:data'
import { useSyncExternalStore } from 'react'
import { watch } from './host.js'

const RETRY = 3000
const NO_FEED = { subscribe: () => () => {}, state: {} }
const feeds = new Map()

class Feed {
  state = {}
  #listeners = new Set()
  #session
  #stream

  constructor(session) {
    this.#session = session
  }

  subscribe = listener => {
    if (this.#listeners.add(listener).size === 1) {
      this.#follow()
      addEventListener('focus', this.#follow) // the user may have edited files or settings
    }
    return () => {
      this.#listeners.delete(listener)
      if (this.#listeners.size) return
      this.#stream.abort()
      removeEventListener('focus', this.#follow)
    }
  }

  #follow = async () => {
    this.#stream?.abort()
    this.#stream = new AbortController()
    const { signal } = this.#stream
    while (!signal.aborted) {
      try {
        for await (const state of watch(this.#session, signal)) {
          this.state = state
          for (const listener of this.#listeners) listener()
        }
      } catch {
        // dsh itself shows that the server is away.
      }
      await new Promise(resume => setTimeout(resume, RETRY))
    }
  }
}

/** { session, view, error } of the chat that a slot is in. All are unset in dsh's own modes. */
export function useChat({ sessionId, useSessions }) {
  const key = useSessions(({ byId }) => {
    let row = byId[sessionId]
    while (row?.origin === 'subagent' && byId[row.parentId]) row = byId[row.parentId]
    const mode = row?.projectionValues?.agentPreset
    return MODES.includes(mode) ? `${mode} ${row.id}` : ''
  })
  const session = key.split(' ')[1]
  if (session && !feeds.has(key)) feeds.set(key, new Feed(session))
  const feed = feeds.get(key) ?? NO_FEED
  return { session, ...useSyncExternalStore(feed.subscribe, () => feed.state) }
}
