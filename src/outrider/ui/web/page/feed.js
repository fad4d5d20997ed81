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
      document.addEventListener('visibilitychange', this.#follow)
    }
    return () => {
      this.#listeners.delete(listener)
      if (this.#listeners.size) return
      this.#stream.abort()
      removeEventListener('focus', this.#follow)
      document.removeEventListener('visibilitychange', this.#follow)
    }
  }

  #follow = async () => {
    this.#stream?.abort()
    this.#stream = new AbortController()
    const { signal } = this.#stream
    // Nothing is watched for a page that nobody sees.
    while (!signal.aborted && !document.hidden) {
      try {
        for await (const state of watch(this.#session, signal)) this.#show(state)
      } catch {
        // dsh itself shows that the server is away.
      }
      if (!signal.aborted) this.#show({ ...this.state, away: true })
      await new Promise(resume => setTimeout(resume, RETRY))
    }
  }

  #show(state) {
    this.state = state
    for (const listener of this.#listeners) listener()
  }
}

/** { session, view, error, away } of the chat that a slot is in. Unset in dsh's own modes. */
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

/** The chat behind the settings, if it is in one of Outrider's modes. */
export const useChatBehind = ({ useSessions }) =>
  useSessions(({ byId }) => {
    const row = Object.values(byId).find(({ retainedBy }) => retainedBy?.mainView > 0)
    const ours = row?.origin !== 'subagent' && MODES.includes(row?.projectionValues?.agentPreset)
    return ours ? row.id : null
  })
