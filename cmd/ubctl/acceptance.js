// Sorts and filters the report's lists. It moves rows, and never writes markup.
"use strict";

const FIRST_ROWS = 200; // as in the style sheet
const collator = new Intl.Collator("en", {numeric: true});

// Numbers go by value and names as people count. What is unknown comes last either way.
function sorted(rows, column, direction) {
    const isNumber = rows[0].cells[column].classList.contains("number");
    const keyed = rows.map(row => ({row, text: row.cells[column].textContent}));
    keyed.sort((a, b) => {
        if (a.text === "-" || b.text === "-")
            return (a.text === "-") - (b.text === "-");
        return direction * (isNumber ? a.text - b.text : collator.compare(a.text, b.text));
    });
    return keyed.map(each => each.row);
}

function element(tag, parent, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

class List {
    constructor(box) {
        this.box = box;
        this.body = box.querySelector("tbody");
        this.rows = [...this.body.rows];
        this.headings = [...box.querySelectorAll("th")];
        this.texts = new Map();
        this.addControls();
        this.headings.forEach((heading, column) => {
            heading.tabIndex = 0;
            heading.onclick = () => this.sort(column);
            heading.onkeydown = event => event.key === "Enter" && this.sort(column);
        });
        this.tell(this.rows.length);
        // What is signed has every row, whatever the filter.
        addEventListener("beforeprint", () => this.place(this.rows));
        addEventListener("afterprint", () => this.filter());
    }

    addControls() {
        const controls = element("div", this.box, {className: "controls"});
        this.box.querySelector("h2").after(controls);
        this.search = element("input", controls, {
            type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: () => this.filter(),
        });
        this.resultColumn = this.headings.findIndex(heading => heading.textContent === "RESULT");
        if (this.resultColumn >= 0) {
            this.result = element("select", controls, {ariaLabel: "Result"});
            this.result.onchange = () => this.filter();
            element("option", this.result, {value: "", textContent: "All results"});
            for (const word of new Set(this.rows.map(row => this.resultOf(row))))
                element("option", this.result, {textContent: word});
        }
        this.showAll = element("button", controls, {textContent: "Show all rows"});
        this.showAll.onclick = () => {
            this.box.classList.add("whole");
            this.filter();
        };
        this.count = element("span", controls, {className: "note"});
    }

    resultOf(row) {
        return row.cells[this.resultColumn].textContent;
    }

    textOf(row) {
        if (!this.texts.has(row))
            this.texts.set(row, [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase());
        return this.texts.get(row);
    }

    sort(column) {
        const ascending = this.headings[column].getAttribute("aria-sort") !== "ascending";
        for (const heading of this.headings)
            heading.removeAttribute("aria-sort");
        this.headings[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
        this.rows = sorted(this.rows, column, ascending ? 1 : -1);
        this.filter();
    }

    filter() {
        const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
        const result = this.result ? this.result.value : "";
        const matching = this.rows.filter(row => (!result || this.resultOf(row) === result) &&
                                                 words.every(word => this.textOf(row).includes(word)));
        this.place(matching);
        this.tell(matching.length);
    }

    place(rows) {
        this.body.textContent = "";
        const fragment = document.createDocumentFragment();
        for (const row of rows)
            fragment.appendChild(row);
        this.body.appendChild(fragment);
    }

    tell(matching) {
        const isCut = matching > FIRST_ROWS && !this.box.classList.contains("whole");
        this.showAll.hidden = !isCut;
        this.count.textContent = `${isCut ? `The first ${FIRST_ROWS} of ` : ""}${matching}` +
                                 (matching < this.rows.length ? ` matching, of ${this.rows.length}` : "");
    }
}

for (const box of document.querySelectorAll(".list"))
    if (box.querySelector("tbody"))
        new List(box);
