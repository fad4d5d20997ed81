// Putting a component into the page, so that its failure stays its own.
import { Component } from 'react'
import { h, Problem } from './elements.js'
import { t } from './host.js'

class Contained extends Component {
  state = {}
  static getDerivedStateFromError = error => ({ error })

  render() {
    const { error } = this.state
    return error ? h(Problem, { text: t('broken', { error: error.message }) }) : this.props.children
  }
}

export function place(ctx, name, options, Part) {
  // The key gives each chat a state of its own.
  const Placed = props => h(Contained, { key: props.sessionId }, h(Part, props))
  ctx.slots.inject(name, () => ctx.slots.register({ name, locale: 'outrider', ...options }, Placed))
}
